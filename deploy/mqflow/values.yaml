# The Flink SQL script, as in `--set-file job=job.sql`. Required.
job: ""
# Values for ${name} in the script. Anyone who may read the pod sees them.
variables: {}
# The name of an existing Secret. Its keys fill in ${name} too, and stay out of all output.
secretName: ""
# Overrides of the script's SET statements.
settings: {}

# With more than one, the pods share the work and keep their progress in the broker.
replicas: 1
# Where a single pod keeps its checkpoints. Without it, that pod is a replica too.
volume:
  enabled: true
  size: 1Gi
  storageClassName: ""
# An s3:// URL for the job's state, in place of the volume. Replicas of a job with keyed state need it.
stateUrl: ""
# The name of an existing Secret whose keys become the pod's environment, for that S3 server:
# AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and any of AWS_SESSION_TOKEN, AWS_REGION and AWS_ENDPOINT_URL.
stateSecretName: ""
# Start from the consumer group's offsets. Set it for one upgrade, to go back from replicas of a job without keyed state.
fromGroup: false
# Lets an MQTT job have fewer replicas, or change between one process and replicas. Both abandon sessions.
abandonMqttSessions: false

# Scales on `mqflow_lag_messages`, which a metrics adapter must offer as its sum per pod.
autoscaling:
  enabled: false
  minReplicas: 1
  # More than the source's partitions or queues would idle.
  maxReplicas: 8
  lagPerReplica: 1000000

# Build it from deploy/Dockerfile. The tag's default is the chart's appVersion.
image:
  repository: mqflow
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

metricsPort: 9249
# How long the last checkpoint may take. Kubernetes waits ten seconds more.
stopTimeoutSeconds: 30
resources:
  requests:
    cpu: 500m
    memory: 128Mi
  limits:
    memory: 256Mi

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
