{{- include "tiergate.checks" . }}
{{- $name := include "tiergate.name" . }}
{{- $embedded := .Values.embedded.enabled }}
{{- $manifest := include "tiergate.manifest" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tiergate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
spec:
  {{- if $embedded }}
  replicas: 1
  # Only one Postgres may use the volume.
  strategy:
    type: Recreate
  {{- else }}
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  {{- end }}
  selector:
    matchLabels: {{- include "tiergate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tiergate.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/manifest: {{ sha256sum $manifest | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "tiergate.pod" . | nindent 6 }}
      serviceAccountName: {{ .Values.serviceAccount.existingName | default $name }}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.drainSeconds 10 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tiergate.selector" $ | nindent 14 }}
          # Pods that a rollout is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      {{- if $embedded }}
      initContainers:
        # Applying fsGroup makes the volume's files group-writable, which Postgres refuses.
        - name: permissions
          {{- include "tiergate.container" . | nindent 10 }}
          command: [sh, -c, 'test ! -d "$0" || chmod -R go= "$0"', /var/lib/tiergate/postgres]
          volumeMounts:
            - name: data
              mountPath: /var/lib/tiergate
      {{- end }}
      containers:
        - name: gateway
          {{- include "tiergate.container" . | nindent 10 }}
          args:
            - serve
            - {{ printf "--host=%s" .Values.listen.host | quote }}
            - --port={{ .Values.listen.port }}
            {{- if not $embedded }}
            - --no-migrate
            {{- end }}
            - --config=/etc/tiergate/manifest.yaml
            - --release={{ .Release.Namespace }}/{{ $name }}
            {{- if .Values.prune }}
            - --prune
            {{- end }}
          {{- include "tiergate.environment" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: http
              containerPort: {{ .Values.listen.port }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          # In the Service also while the database is down, so that agents are told what to do.
          readinessProbe:
            httpGet: {path: "/readyz?exclude=database", port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # A restart does not bring the database back, and loses outcomes still to be recorded.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            {{- include "tiergate.mounts" . | nindent 12 }}
            - name: manifest
              mountPath: /etc/tiergate
              readOnly: true
            {{- if $embedded }}
            - name: data
              mountPath: /var/lib/tiergate
            {{- end }}
      volumes:
        {{- include "tiergate.volumes" . | nindent 8 }}
        - name: manifest
          configMap:
            name: {{ $name }}
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $name }}
        {{- end }}
