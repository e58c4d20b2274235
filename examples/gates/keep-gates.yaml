# Keeps editors from removing a gate, or going round it through a release.
#
#   kubectl apply -f keep-gates.yaml
#   kubectl label namespace shop helmspoke.io/keep-gates=true
#   kubectl -n shop create rolebinding gatekeepers --group platform --clusterrole helmspoke-gatekeeper
#
# In such a namespace, editors still change templates, overrides and sources, and those changes wait
# at the gates. Only a gatekeeper changes the way that a change takes to a cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmspoke-gatekeeper
rules:
  # Only the policy below gives this verb a meaning. A gatekeeper needs helmspoke-editor too.
  - apiGroups: [helmspoke.io]
    resources: [helmreleasesets]
    verbs: [change-gates]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helmspoke-keep-gates
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [helmspoke.io]
        apiVersions: ["*"]
        resources: [helmreleasesets, helmreleases]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    # The hub writes the children. Change the name if your hub is in another namespace.
    - name: not-the-hub
      expression: request.userInfo.username != 'system:serviceaccount:helmspoke-system:helmspoke-hub'
    # They empty a namespace that is deleted.
    - name: not-the-controllers-of-kubernetes
      expression: >-
        request.userInfo.username != 'system:kube-controller-manager' &&
        !('system:serviceaccounts:kube-system' in request.userInfo.groups)
    - name: not-a-gatekeeper
      expression: >-
        !authorizer.group('helmspoke.io').resource('helmreleasesets')
        .namespace(request.namespace).check('change-gates').allowed()
  variables:
    - name: editable
      expression: >-
        request.kind.kind == 'HelmReleaseSet'
        ? ['template', 'overrides', 'paused', 'revisionHistoryLimit']
        : ['suspend']
  validations:
    - expression: request.operation == 'UPDATE'
      reason: Forbidden
      message: in this namespace, only a gatekeeper creates or deletes a set or a release
    - expression: >-
        request.operation != 'UPDATE' ||
        [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
        field in variables.editable || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
      reason: Forbidden
      messageExpression: >-
        'in this namespace, only a gatekeeper changes fields of this spec other than ' +
        variables.editable.join(', ')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helmspoke-keep-gates
spec:
  policyName: helmspoke-keep-gates
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {helmspoke.io/keep-gates: "true"}
