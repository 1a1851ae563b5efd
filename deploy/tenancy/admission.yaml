# What the API server refuses in every environment's namespace, whoever asks:
# the installer, a pod with the rights that its chart gave it, or anybody whom a
# tenant has bound a role to. Only cluster admins and Kubernetes' own controllers
# are exempt. CheckAdmission holds a chart to the same rules before it is committed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dodo-walls
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", networking.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [secrets, services, pods, persistentvolumeclaims, ingresses, rolebindings]
  matchConditions:
    - name: tenant
      # dodo asks for the probe, to learn when the policy is in force.
      expression: >-
        request.?name.orValue('') == 'dodo-walls-probe' ||
        request.namespace != 'dodo-system' &&
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
        !request.userInfo.username.startsWith('system:node:') &&
        !(request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler']) &&
        !authorizer.group('').resource('namespaces').check('update').allowed()
  variables:
    - name: kind
      expression: "request.operation == 'DELETE' ? '' : request.kind.kind"
    - name: meta
      expression: "request.operation == 'DELETE' ? oldObject.metadata : object.metadata"
    - name: own
      expression: "'-' + namespaceObject.metadata.labels['dodo/env-id']"
    - name: domains
      expression: "namespaceObject.metadata.annotations['dodo/domains'].split(',')"
    - name: proved
      expression: "namespaceObject.metadata.annotations[?'dodo/proved-hosts'].orValue('').split(',')"
    - name: foreign
      expression: "namespaceObject.metadata.annotations[?'dodo/foreign-hosts'].orValue('').split(',')"
    - name: rules
      expression: "variables.kind == 'Ingress' && has(object.spec.rules) ? object.spec.rules : []"
    - name: annotations
      expression: "variables.kind in ['Ingress', 'Service'] && has(object.metadata.annotations) ? object.metadata.annotations : {}"
  validations:
    - message: names that start with dodo- are dodo's own
      expression: "!variables.meta.name.startsWith('dodo-')"

    # The server unpacks these, and must know what it unpacks.
    - message: the label owner=helm marks Helm's own records
      expression: >-
        variables.kind != 'Secret' || object.metadata.?labels.?owner.orValue('') != 'helm' ||
        request.userInfo.username.startsWith('dodo:installer:')

    - message: an Ingress needs a host in every rule, and may have no default backend
      expression: >-
        variables.kind != 'Ingress' ||
        !has(object.spec.defaultBackend) && variables.rules.all(r, has(r.host) && r.host != '')
    - messageExpression: >-
        'an Ingress host must be in ' + variables.domains.join(' or ') + ' or be proved, and not a wildcard, nor at or below portal, p, ns1, ns2 or the domain of another environment'
      expression: >-
        variables.rules.all(r, has(r.host) && !r.host.startsWith('*') && (r.host in variables.domains || r.host in variables.proved ||
          variables.domains.exists(d, r.host.endsWith('.' + d) &&
            !['portal', 'p', 'ns1', 'ns2'].exists(own, ('.' + r.host).endsWith('.' + own + '.' + d))) &&
          !variables.foreign.exists(other, ('.' + r.host).endsWith('.' + other))))
    - message: an Ingress may use only the environment's certificate, the Secret dodo-tls; leave secretName out
      expression: >-
        variables.kind != 'Ingress' || !has(object.spec.tls) ||
        object.spec.tls.all(t, !has(t.secretName) || t.secretName in ['', 'dodo-tls'])
    - message: an Ingress must be of the class that dodo's Traefik serves
      expression: >-
        variables.kind != 'Ingress' || !('kubernetes.io/ingress.class' in variables.annotations) &&
        has(object.spec.ingressClassName) && object.spec.ingressClassName == namespaceObject.metadata.annotations['dodo/ingress-class']
    # Traefik would confuse any other backend with a like-named one next door.
    - message: an Ingress must lead to a Service of the same chart, which has a selector
      expression: >-
        variables.rules.all(r, !has(r.http) || r.http.paths.all(p,
          has(p.backend.service) && p.backend.service.name.endsWith(variables.own) && has(p.backend.service.port.number)))
    # Traefik pastes both into a rule, unquoted.
    - message: an Ingress path may hold no backtick or double quote, and router.pathmatcher must be Path, PathPrefix or PathRegexp
      expression: >-
        variables.rules.all(r, !has(r.http) || r.http.paths.all(p, !has(p.path) || !p.path.matches('[`"]'))) &&
        variables.annotations[?'traefik.ingress.kubernetes.io/router.pathmatcher'].orValue('Path') in ['Path', 'PathPrefix', 'PathRegexp']
    - message: of Traefik's annotations only router.tls, router.entrypoints, router.pathmatcher, service.serversscheme, service.passhostheader and service.sticky.* are allowed
      expression: >-
        variables.annotations.all(key, !key.lowerAscii().startsWith('traefik.') ||
          key.matches('^traefik[.]ingress[.]kubernetes[.]io/(router[.](tls|entrypoints|pathmatcher)|service[.](serversscheme|passhostheader|sticky[.].*))$'))
    # Traefik pastes it in front of a pod's address, so any other text could lead Traefik anywhere.
    - message: service.serversscheme must be http, https or h2c
      expression: >-
        variables.annotations[?'traefik.ingress.kubernetes.io/service.serversscheme'].orValue('').lowerAscii() in ['', 'http', 'https', 'h2c']

    - message: a Service must be of type ClusterIP, with no externalIPs; set the chart's service type so, and open a port with --publish
      expression: >-
        variables.kind != 'Service' ||
        (object.spec.type == 'ClusterIP' || object.spec.type == 'ExternalName' && !object.metadata.name.endsWith(variables.own)) &&
        (!has(object.spec.externalIPs) || object.spec.externalIPs.size() == 0)
    - message: a claim may not name the volume that it wants
      expression: >-
        variables.kind != 'PersistentVolumeClaim' || !has(object.spec.volumeName) ||
        request.operation == 'UPDATE' && has(oldObject.spec.volumeName)
    - message: a role may be bound only to the environment's own service accounts
      expression: >-
        variables.kind != 'RoleBinding' || !has(object.subjects) || object.subjects.all(s,
          s.kind == 'ServiceAccount' && (!has(s.namespace) || s.namespace == request.namespace))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dodo-walls
spec:
  policyName: dodo-walls
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions: [{key: dodo/env, operator: Exists}]
---
# Controllers make pods and claims on a tenant's behalf, so nobody is exempt from this one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dodo-workloads
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, persistentvolumeclaims]}
  validations:
    - message: a pod may not have one of the system's priority classes
      expression: "!has(object.spec.priorityClassName) || !object.spec.priorityClassName.startsWith('system-')"
    - message: a claim may not name the volume that it wants
      expression: "!has(object.spec.volumeName) || !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dodo-workloads
spec:
  policyName: dodo-workloads
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions: [{key: dodo/env-id, operator: Exists}]
---
# A node gives any pod an image that it has already, by its name or by its ID, and asks for no credentials.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dodo-images
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  variables:
    # A pod that is older than this rule must still be able to lose its finalizers.
    - name: before
      expression: >-
        oldObject == null ? [] : oldObject.spec.containers.map(c, c.image) + oldObject.spec.?initContainers.orValue([]).map(c, c.image)
    - name: images
      expression: >-
        (object.spec.containers.map(c, c.image) + object.spec.?initContainers.orValue([]).map(c, c.image) +
          object.spec.?ephemeralContainers.orValue([]).map(c, c.image) +
          object.spec.?volumes.orValue([]).map(v, v.?image.?reference.orValue(''))).filter(i, !(i in variables.before))
  validations:
    - message: an image must be given by its name, and not by its ID
      expression: "variables.images.all(i, !i.matches('^(sha256:[^/]*|[0-9a-f]{64})$'))"
    - message: the image is another environment's
      expression: >-
        variables.images.all(i, !i.contains('/dodo-images/') ||
          i.contains('/dodo-images/' + namespaceObject.metadata.labels['dodo/env-id'] + '/'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dodo-images
spec:
  policyName: dodo-images
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions: [{key: dodo/env-id, operator: Exists}]
---
# Where a server admin has let pods reach the API server, they only read there, whatever roles their chart gives them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dodo-api-read
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}
  validations:
    - message: an environment's pods may only read from the API server
      expression: "!request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dodo-api-read
spec:
  policyName: dodo-api-read
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {dodo/api: read}
