apiVersion: v1
kind: Pod
metadata:
  name: {{ include "tiergate.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
    {{- with .Values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "tiergate.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "tiergate.container" . | nindent 6 }}
      command:
        - sh
        - -ec
        - |
          python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1], timeout=10)' "$TIERGATE_URL/readyz"
          {{- if not .Values.embedded.enabled }}
          TIERGATE_TOKEN=$(tiergate token --subject helm-test --role admin --ttl 1m)
          export TIERGATE_TOKEN
          tiergate tools list
          {{- end }}
      env:
        - name: TIERGATE_URL
          value: http://{{ include "tiergate.name" . }}:{{ .Values.service.port }}
        {{- if not .Values.embedded.enabled }}
        - name: TIERGATE_PROJECT
          value: {{ .Values.project | quote }}
        - name: TIERGATE_SECRET_KEY
          valueFrom:
            secretKeyRef:
              name: {{ .Values.existingSecret | quote }}
              key: TIERGATE_SECRET_KEY
        {{- end }}
