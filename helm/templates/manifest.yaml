apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tiergate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
data:
  manifest.yaml: |
    {{- include "tiergate.manifest" . | nindent 4 }}
