# Generated from the chart in manifests/agent by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: helmspoke-agent
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helmspoke-agent
  namespace: helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-agent:helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helmspoke-agent:helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: helmspoke-agent:helmspoke-agent
subjects:
- kind: ServiceAccount
  name: helmspoke-agent
  namespace: helmspoke-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helmspoke-agent:helmspoke-agent:cluster-admin
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: helmspoke-agent
  namespace: helmspoke-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helmspoke-agent
  namespace: helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: helmspoke-agent
  namespace: helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: helmspoke-agent
subjects:
- kind: ServiceAccount
  name: helmspoke-agent
  namespace: helmspoke-agent
---
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-agent-metrics
  namespace: helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: helmspoke-agent
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: helmspoke-agent
  namespace: helmspoke-agent
  labels:
    app.kubernetes.io/name: helmspoke-agent
    app.kubernetes.io/instance: helmspoke-agent
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: helmspoke-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: helmspoke-agent
        app.kubernetes.io/name: helmspoke-agent
        app.kubernetes.io/part-of: helmspoke
        app.kubernetes.io/version: 0.2.0
      annotations:
        checksum/token: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    spec:
      serviceAccountName: helmspoke-agent
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      containers:
      - name: agent
        image: helmspoke-agent:0.2.0
        imagePullPolicy: IfNotPresent
        args:
        - agent
        - --namespace=helmspoke-agent
        - --cache-dir=/var/cache/helmspoke
        - --metrics-listen=0.0.0.0:8080
        - --grace-period=100s
        - --helm-storage-driver=secret
        - --helm-errors=full
        env:
        - name: HOME
          value: /tmp
        - name: HELMSPOKE_IDENTITY
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: HELMSPOKE_TOKEN
          valueFrom:
            secretKeyRef:
              name: helmspoke-agent-token
              key: token
              optional: true
        ports:
        - name: metrics
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 2Gi
          requests:
            cpu: 100m
            ephemeral-storage: 4Gi
            memory: 384Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: tmp
          mountPath: /tmp
        - name: cache
          mountPath: /var/cache/helmspoke
      volumes:
      - name: tmp
        emptyDir: {}
      - name: cache
        emptyDir: {}
