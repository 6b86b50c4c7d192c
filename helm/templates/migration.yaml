{{- if not .Values.embedded.enabled -}}
# Runs before the chart's other resources exist, so it refers to none of them.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tiergate.name" . }}-migrate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
  {{- /* A failed Job stays, for its logs. */}}
  {{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
  annotations:
    {{- range $key, $value := mergeOverwrite $hook (.Values.migration.annotations | default dict) }}
    {{- if $value }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
    {{- end }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.migration.deadlineSeconds }}
  template:
    metadata:
      labels:
        {{- include "tiergate.release" . | nindent 8 }}
        app.kubernetes.io/component: migration
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.migration.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tiergate.pod" . | nindent 6 }}
      {{- with .Values.serviceAccount.existingName }}
      serviceAccountName: {{ . }}
      {{- end }}
      {{- with .Values.affinity.nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "tiergate.container" . | nindent 10 }}
          args: [migrate]
          # All of it, so that a wrong setting stops the release before any pod is replaced.
          {{- include "tiergate.environment" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: {{- include "tiergate.mounts" . | nindent 12 }}
      volumes: {{- include "tiergate.volumes" . | nindent 8 }}
{{- end }}
