# Required, unless embedded. A Secret in the release's namespace, with the keys
# TIERGATE_DATABASE_URL and TIERGATE_SECRET_KEY. Its other keys become variables too, such as
# TIERGATE_OIDC_CLIENT_SECRET or one that a tool's ${VAR} names.
existingSecret: ""

# For a trial: one replica, with Postgres and a generated key on a volume.
embedded:
  enabled: false
  size: 5Gi
  storageClass: ""

# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: tiergate
  tag: "" # Default: the chart's appVersion.
  digest: "" # Wins over the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# As in a manifest (docs/tools.md), applied to `project` when a pod starts.
tools: []
servers: {}
policy: {}
project: default
# Remove the tools and servers that this release made and no longer lists.
prune: false

# Default: the Ingress's address, if there is one.
publicUrl: ""

# See docs/access.md. The client's secret goes in existingSecret.
oidc:
  issuer: ""
  clientId: ""
  audiences: []
  scopes: []
  subjectClaim: ""
  rules: []
  # What MCP clients are told to ask for. Default: the scopes that `rules` name.
  advertisedScopes: []
  # Each as in TIERGATE_OIDC_OTHER_ISSUERS.
  otherIssuers: []
  # Take this cluster's service-account tokens, once `rules` has some.
  kubernetes:
    # As printed by: kubectl get --raw /.well-known/openid-configuration
    issuer: https://kubernetes.default.svc.cluster.local
    audiences: [tiergate]
    jwksUrl: https://kubernetes.default.svc/openid/v1/jwks
    rules: []

# See docs/network.md.
proxy:
  # One with a password goes in existingSecret, as HTTPS_PROXY and HTTP_PROXY, with `fromSecret`.
  url: ""
  fromSecret: false
  noProxy: [localhost, 127.0.0.1, .svc, .cluster.local]
# More certificate authorities to trust, from a ConfigMap that exists before install.
caBundle:
  configMap: ""
  key: ca.crt
# Let a tool's `sigv4` sign with the pod's own AWS identity.
awsOwnIdentity: false

# Other variables, such as TIERGATE_RETENTION_DAYS, TIERGATE_MAX_IN_FLIGHT or
# OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

replicaCount: 2

# Use "::" in an IPv6-only cluster.
listen:
  host: 0.0.0.0
  port: 8080
  # Keep it above your load balancer's idle timeout.
  keepAliveSeconds: 620

shutdown:
  # Not ready but still serving, while the Service's endpoints catch up.
  delaySeconds: 5
  # Then this long for calls in flight. Keep it above your slowest write's timeout.
  drainSeconds: 30

# No CPU limit: a pod runs one worker, and throttling it delays every call.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 1Gi

migration:
  # Raise Helm's --timeout with it.
  deadlineSeconds: 280
  # The Job's own, laid over its Helm hook's. docs/deploy.md has those for Argo CD.
  annotations: {}
  # In place of podAnnotations. A mesh's sidecar that never exits keeps a Job from finishing.
  podAnnotations: {}

service:
  type: ClusterIP
  port: 80
  annotations: {}

serviceAccount:
  # An account that exists already. Default: the chart makes one.
  existingName: ""
  # For the one that the chart makes.
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUUtilizationPercentage: 100 # Of the request.

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}
  # Prefixes. Not "/", because /metrics has no authentication.
  paths:
    - /v1
    - /mcp
    - /console
    - /docs
    - /openapi.json
    - /.well-known/oauth-protected-resource

networkPolicy:
  enabled: false
  # Who may connect. Add your ingress controller and Prometheus.
  from:
    - podSelector: {}
  # Rules for Postgres, the tools and anything else it calls. DNS is added. Empty: no limit.
  egress: []

# The next two need the Prometheus Operator. `labels` are what your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

podSecurityContext:
  runAsNonRoot: true
  # The embedded Postgres needs a user that the image's /etc/passwd lists.
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Default: spread over nodes and zones where that is possible.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# For the gateway and the migration, such as the database's CA. They must exist before install.
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
