{{/* What the gateway's, the migration's and the test's pods share. */}}
{{- define "tiergate.pod" -}}
automountServiceAccountToken: false
# A Service named tiergate would otherwise inject TIERGATE_ variables.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tiergate.container" -}}
{{- with .Values.image -}}
image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "tiergate.environment" -}}
{{- $oidc := .Values.oidc }}
{{- $variables := dict
  "TIERGATE_SHUTDOWN_DELAY_SECONDS" (toJson .Values.shutdown.delaySeconds)
  "TIERGATE_DRAIN_SECONDS" (toJson .Values.shutdown.drainSeconds)
  "TIERGATE_PROJECT" .Values.project
  "TIERGATE_PUBLIC_URL" (include "tiergate.publicUrl" .)
  "TIERGATE_OIDC_ISSUER" $oidc.issuer
  "TIERGATE_OIDC_CLIENT_ID" $oidc.clientId
  "TIERGATE_OIDC_AUDIENCE" (join "," $oidc.audiences)
  "TIERGATE_OIDC_SCOPES" (join " " $oidc.scopes)
  "TIERGATE_OIDC_SUBJECT_CLAIM" $oidc.subjectClaim
  "TIERGATE_OIDC_RULES" (ternary "" (toJson $oidc.rules) (empty $oidc.rules))
  "TIERGATE_OIDC_ADVERTISED_SCOPES" (join " " $oidc.advertisedScopes)
  "TIERGATE_OIDC_OTHER_ISSUERS" (include "tiergate.otherIssuers" .)
  "TIERGATE_KEEP_ALIVE_SECONDS" (.Values.listen.keepAliveSeconds | default 620 | toJson)
  "TIERGATE_AWS_OWN_IDENTITY" (ternary "" "true" (empty .Values.awsOwnIdentity))
  "TIERGATE_CA_FILE" (ternary "" "/var/run/tiergate/roots/ca.crt" (empty (.Values.caBundle).configMap))
}}
{{- with .Values.proxy }}
{{- if or .url .fromSecret }}
{{- $_ := merge $variables (dict "TIERGATE_PROXY" "env" "HTTPS_PROXY" .url "HTTP_PROXY" .url "NO_PROXY" (join "," .noProxy)) }}
{{- end }}
{{- end }}
{{- range $name, $value := .Values.env }}
{{- /* Through JSON, or Helm would write 2097152 as 2.097152e+06. */}}
{{- $_ := set $variables $name (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end -}}
env:
  {{- if .Values.embedded.enabled }}
  # Empty, so that a URL in the Secret is not used.
  - name: TIERGATE_DATABASE_URL
    value: ""
  - name: TIERGATE_DATA_DIR
    value: /var/lib/tiergate
  {{- else }}
  # By key, so that a pod without one does not start and fall back on the embedded Postgres.
  {{- range list "TIERGATE_DATABASE_URL" "TIERGATE_SECRET_KEY" }}
  - name: {{ . }}
    valueFrom:
      secretKeyRef:
        name: {{ $.Values.existingSecret | quote }}
        key: {{ . }}
  {{- end }}
  {{- end }}
  {{- range $name, $value := $variables }}
  {{- if $value }}
  - name: {{ $name | quote }}
    value: {{ $value | quote }}
  {{- end }}
  {{- end }}
{{- with .Values.existingSecret }}
envFrom:
  - secretRef:
      name: {{ . | quote }}
{{- end }}
{{- end }}

{{/* What the gateway and the migration both mount, since both check every setting. */}}
{{- define "tiergate.mounts" -}}
- name: tmp
  mountPath: /tmp
{{- if (.Values.caBundle).configMap }}
- name: tiergate-roots
  mountPath: /var/run/tiergate/roots
  readOnly: true
{{- end }}
{{- if (.Values.oidc.kubernetes).rules }}
- name: tiergate-cluster
  mountPath: /var/run/tiergate/cluster
  readOnly: true
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "tiergate.volumes" -}}
- name: tmp
  emptyDir: {sizeLimit: 256Mi}
{{- with (.Values.caBundle).configMap }}
- name: tiergate-roots
  configMap:
    name: {{ . | quote }}
    items: [{key: {{ $.Values.caBundle.key | default "ca.crt" | quote }}, path: ca.crt}]
{{- end }}
{{- if (.Values.oidc.kubernetes).rules }}
# The API server shows its signing keys to any service account, and to nobody else.
- name: tiergate-cluster
  projected:
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
