replicas: 2
memory: 512Mi
settings:
  POOL_SIZE: 20
