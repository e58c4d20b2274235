# Generated from the chart in manifests/hub by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: helmspoke-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: helmspoke-hub
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: helmspoke-agent-values
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
data:
  values.json: '{"image":{"repository":"helmspoke-agent","tag":"0.2.0"}}'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-hub:helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  - targetclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases/status
  - helmreleasesets/status
  - targetclusters/status
  verbs:
  - patch
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  verbs:
  - create
  - update
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - approvals
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
  - lapse
- apiGroups:
  - helmspoke.io
  resources:
  - releaseinspections
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - releaseinspections/status
  verbs:
  - patch
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans/status
  verbs:
  - patch
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts/status
  - providers/status
  - receivers/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - configmaps
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - helmreleases.helmspoke.io
  - helmreleasesets.helmspoke.io
  - targetclusters.helmspoke.io
  - buckets.sources.helmspoke.io
  - gitrepositories.sources.helmspoke.io
  - helmrepositories.sources.helmspoke.io
  - ocirepositories.sources.helmspoke.io
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-hub:helmspoke-system:inspector
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - releaseinspections
  verbs:
  - create
  - get
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-hub:helmspoke-system:planner
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans
  verbs:
  - create
  - get
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-viewer
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  - targetclusters
  - approvals
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - helmspoke-hub
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-planner
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  - targetclusters
  - approvals
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - helmspoke-hub
  verbs:
  - get
  - list
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans
  verbs:
  - create
  - get
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-approver
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  - targetclusters
  - approvals
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - helmspoke-hub
  verbs:
  - get
  - list
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans
  verbs:
  - create
  - get
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - approvals
  verbs:
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-editor
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  - targetclusters
  - approvals
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - helmspoke-hub
  verbs:
  - get
  - list
- apiGroups:
  - helmspoke.io
  resources:
  - releaseplans
  verbs:
  - create
  - get
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - releaseinspections
  verbs:
  - create
  - get
  - delete
- apiGroups:
  - helmspoke.io
  resources:
  - helmreleases
  - helmreleasesets
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - sources.helmspoke.io
  resources:
  - buckets
  - gitrepositories
  - helmrepositories
  - ocirepositories
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - notifications.helmspoke.io
  resources:
  - alerts
  - providers
  - receivers
  verbs:
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helmspoke-hub:helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: helmspoke-hub:helmspoke-system
subjects:
- kind: ServiceAccount
  name: helmspoke-hub
  namespace: helmspoke-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
rules:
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
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: helmspoke-hub
subjects:
- kind: ServiceAccount
  name: helmspoke-hub
  namespace: helmspoke-system
---
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-hub-metrics
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: helmspoke-hub
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: helmspoke-hub
  ports:
  - name: tls-sessions
    port: 8443
    targetPort: sessions
  - name: tls-enroll
    port: 8444
    targetPort: enroll
---
apiVersion: v1
kind: Service
metadata:
  name: helmspoke-hub-webhooks
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: helmspoke-hub
  ports:
  - name: http-webhooks
    port: 80
    targetPort: webhooks
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: helmspoke-hub
  namespace: helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: helmspoke-hub
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: helmspoke-hub
        app.kubernetes.io/name: helmspoke-hub
        app.kubernetes.io/part-of: helmspoke
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: helmspoke-hub
      enableServiceLinks: false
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
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: helmspoke-hub
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
      - name: hub
        image: helmspoke-hub:0.2.0
        imagePullPolicy: IfNotPresent
        args:
        - hub
        - --name=helmspoke
        - --namespace=helmspoke-system
        - --listen=0.0.0.0:8443
        - --enroll-listen=0.0.0.0:8444
        - --metrics-listen=0.0.0.0:8080
        - --address=helmspoke-hub.helmspoke-system.svc:8443
        - --enroll-address=helmspoke-hub.helmspoke-system.svc:8444
        - --extra-hosts=helmspoke-hub.helmspoke-system.svc
        env:
        - name: HELMSPOKE_IDENTITY
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: HELMSPOKE_PEER_HOST
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: HELMSPOKE_WEBHOOK_LISTEN
          value: 0.0.0.0:9292
        ports:
        - name: sessions
          containerPort: 8443
        - name: enroll
          containerPort: 8444
        - name: metrics
          containerPort: 8080
        - name: webhooks
          containerPort: 9292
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
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          sizeLimit: 64Mi
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helmspoke-approvals.helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - helmspoke.io
      apiVersions:
      - '*'
      resources:
      - approvals
      operations:
      - CREATE
      - UPDATE
  validations:
  - expression: oldObject != null || object.spec.by == request.userInfo.username || authorizer.group('').resource('users').name(object.spec.by).check('impersonate').allowed()
    reason: Forbidden
    message: spec.by must be your own user name
    messageExpression: '''nobody can approve in the name of another user: set spec.by to '' + request.userInfo.username + '', or run helmspoke approve'''
  - expression: 'object.metadata.?labels[?''helmspoke.io/lapsed''] == (oldObject == null ? optional.none() : oldObject.metadata.?labels[?''helmspoke.io/lapsed'']) || authorizer.group(''helmspoke.io'').resource(''approvals'').check(''lapse'').allowed()'
    reason: Forbidden
    message: 'only the hub sets or removes the label helmspoke.io/lapsed: to approve again, run helmspoke approve. To withdraw an approval, delete it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helmspoke-rollbacks.helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - helmspoke.io
      apiVersions:
      - '*'
      resources:
      - helmreleases
      - helmreleasesets
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: names-a-user
    expression: object.metadata.?annotations[?'helmspoke.io/rollbackBy'].orValue('') != ''
  variables:
  - name: by
    expression: object.metadata.annotations['helmspoke.io/rollbackBy']
  - name: unchanged
    expression: oldObject != null && ['At', 'To', 'Now', 'By'].map(end, 'helmspoke.io/rollback' + end).all(key, object.metadata.annotations[?key] == oldObject.metadata.?annotations[?key])
  validations:
  - expression: variables.unchanged || variables.by == request.userInfo.username || authorizer.group('').resource('users').name(variables.by).check('impersonate').allowed()
    reason: Forbidden
    message: the annotation helmspoke.io/rollbackBy must be your own user name
    messageExpression: '''nobody can roll back in the name of another user: set the annotation '' + ''helmspoke.io/rollbackBy to '' + request.userInfo.username + '', or remove it'''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helmspoke-approvals.helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  policyName: helmspoke-approvals.helmspoke-system
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helmspoke-rollbacks.helmspoke-system
  labels:
    app.kubernetes.io/name: helmspoke-hub
    app.kubernetes.io/instance: helmspoke-hub
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/part-of: helmspoke
spec:
  policyName: helmspoke-rollbacks.helmspoke-system
  validationActions:
  - Deny
