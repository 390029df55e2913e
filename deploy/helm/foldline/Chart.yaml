apiVersion: v2
name: foldline
description: An OpenAI-compatible proxy that keeps long conversations inside the model's window
version: 0.3.0
appVersion: 0.3.0
