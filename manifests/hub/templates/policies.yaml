{{- /*
Admission policies that make the names in approvals and rollbacks true.

Whoever may impersonate a user may also write that user's name. That gives nobody a new power, and
it lets an administrator or a backup tool restore these objects as they were.
*/}}
{{- define "hub.isTheUser" -}}
{{ . }} == request.userInfo.username ||
authorizer.group('').resource('users').name({{ . }}).check('impersonate').allowed()
{{- end }}

{{- /* `helm upgrade --reuse-values` from an older chart has no `admissionPolicies`. */}}
{{- $wanted := dig "install" true (.Values.admissionPolicies | default dict) }}
{{- if and $wanted (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helmspoke-approvals.{{ .Release.Namespace }}
  labels: {{- include "hub.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [helmspoke.io]
        apiVersions: ["*"]
        resources: [approvals]
        operations: [CREATE, UPDATE]
  validations:
    # The CRD itself refuses a change to the spec.
    - expression: >-
        oldObject != null ||
        {{- include "hub.isTheUser" "object.spec.by" | nindent 8 }}
      reason: Forbidden
      message: spec.by must be your own user name
      messageExpression: >-
        'nobody can approve in the name of another user: set spec.by to ' +
        request.userInfo.username + ', or run helmspoke approve'
    # Every hub has the verb `lapse`, so this also holds with several installations.
    - expression: >-
        object.metadata.?labels[?'helmspoke.io/lapsed'] ==
        (oldObject == null ? optional.none() : oldObject.metadata.?labels[?'helmspoke.io/lapsed']) ||
        authorizer.group('helmspoke.io').resource('approvals').check('lapse').allowed()
      reason: Forbidden
      message: >-
        only the hub sets or removes the label helmspoke.io/lapsed: to approve again, run helmspoke
        approve. To withdraw an approval, delete it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helmspoke-rollbacks.{{ .Release.Namespace }}
  labels: {{- include "hub.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [helmspoke.io]
        apiVersions: ["*"]
        resources: [helmreleases, helmreleasesets]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: names-a-user
      expression: object.metadata.?annotations[?'helmspoke.io/rollbackBy'].orValue('') != ''
  variables:
    - name: by
      expression: object.metadata.annotations['helmspoke.io/rollbackBy']
    # A new or changed request must not keep the name of the user who made the last one.
    - name: unchanged
      expression: >-
        oldObject != null &&
        ['At', 'To', 'Now', 'By'].map(end, 'helmspoke.io/rollback' + end).all(key,
        object.metadata.annotations[?key] == oldObject.metadata.?annotations[?key])
  validations:
    - expression: >-
        variables.unchanged ||
        {{- include "hub.isTheUser" "variables.by" | nindent 8 }}
      reason: Forbidden
      message: the annotation helmspoke.io/rollbackBy must be your own user name
      messageExpression: >-
        'nobody can roll back in the name of another user: set the annotation ' +
        'helmspoke.io/rollbackBy to ' + request.userInfo.username + ', or remove it'
{{- range list "approvals" "rollbacks" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helmspoke-{{ . }}.{{ $.Release.Namespace }}
  labels: {{- include "hub.labels" $ | nindent 4 }}
spec:
  policyName: helmspoke-{{ . }}.{{ $.Release.Namespace }}
  validationActions: [Deny]
{{- end }}
{{- end }}
