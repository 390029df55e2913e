apiVersion: v2
name: foldline
description: An OpenAI-compatible proxy that keeps long conversations inside the model's window
version: 0.1.0
appVersion: 0.1.0
