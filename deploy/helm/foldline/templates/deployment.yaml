{{- if and (gt (int .Values.replicas) 1) (not (or .Values.redis.url .Values.redis.existingSecret)) }}
{{- fail "More than one replica needs Redis, so that all forward the same prefix. Set redis.url or redis.existingSecret." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "foldline.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "foldline.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "foldline.selector" . | nindent 8 }}
      annotations:
        # Foldline reloads the settings that are left out here.
        checksum/config: {{ omit (.Values.config | default dict) "context" "models" "tenants" | toYaml | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.shutdownGraceSeconds 15 }}
      # A Service named foldline would set FOLDLINE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers:
        - name: foldline
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          ports:
            - {name: http, containerPort: 3653}
          env:
            - {name: FOLDLINE_PORT, value: "3653"}
            - {name: FOLDLINE_SHUTDOWN_GRACE, value: {{ .Values.shutdownGraceSeconds | quote }}}
            {{- if .Values.redis.existingSecret }}
            - name: FOLDLINE_STORE
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.redis.existingSecret | quote }}
                  key: {{ .Values.redis.existingSecretKey | quote }}
            {{- else if .Values.redis.url }}
            - {name: FOLDLINE_STORE, value: {{ .Values.redis.url | quote }}}
            {{- end }}
          {{- with .Values.existingSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # New requests keep coming for a moment after the pod has left the Service.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/foldline, readOnly: true}
            - {name: state, mountPath: /var/lib/foldline}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          {{- with .Values.existingConfigSecret }}
          secret: {secretName: {{ . | quote }}}
          {{- else }}
          configMap: {name: {{ include "foldline.name" . }}}
          {{- end }}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
