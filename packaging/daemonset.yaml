# Skidway on every node. Set the image and the output, then: kubectl apply --filename daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: skidway
  labels:
    # The stricter levels forbid mounting the node's logs.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skidway
  namespace: skidway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skidway
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skidway
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skidway
subjects:
  - kind: ServiceAccount
    name: skidway
    namespace: skidway
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: skidway
  namespace: skidway
data:
  skidway.yaml: |
    service:
      grace: 20
      http_server: on
      http_listen: 0.0.0.0
      http_port: 2020
      health_check: on
    pipeline:
      inputs:
        - name: tail
          tag: kube.*
          path: /var/log/containers/*.log
          # Its own log would feed back through stdout.
          exclude_path: /var/log/containers/*_skidway_skidway-*.log
          multiline.parser: docker, cri
      filters:
        - name: kubernetes
          match: kube.*
          merge_log: on
          keep_log: off
          k8s-logging.parser: on
          k8s-logging.exclude: on
      outputs:
        - name: stdout
          match: "*"
          format: json_lines
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: skidway
  namespace: skidway
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: skidway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: skidway
    spec:
      serviceAccountName: skidway
      priorityClassName: system-node-critical
      # `grace`, and then the time to save the backlog.
      terminationGracePeriodSeconds: 45
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: skidway
          # Build it from the Dockerfile, and put your own registry and tag here. As it stands, nothing is pulled.
          image: skidway:latest
          imagePullPolicy: Never
          args: [--config, /etc/skidway/skidway.yaml]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: STATE_DIRECTORY
              value: /var/lib/skidway
          ports:
            - name: http
              containerPort: 2020
          # Health fails when an output stalls, which a restart wouldn't mend.
          livenessProbe:
            httpGet: {path: /, port: http}
          readinessProbe:
            httpGet: {path: /api/v2/health, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Root owns the node's logs.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /etc/skidway, readOnly: true}
            - {name: logs, mountPath: /var/log, readOnly: true}
            - {name: docker, mountPath: /var/lib/docker/containers, readOnly: true}
            - {name: state, mountPath: /var/lib/skidway}
      volumes:
        - name: config
          configMap: {name: skidway}
        - name: logs
          hostPath: {path: /var/log, type: Directory}
        # Where the links lead on a node that runs Docker.
        - name: docker
          hostPath: {path: /var/lib/docker/containers}
        # Offsets and the disk buffer outlive the pod.
        - name: state
          hostPath: {path: /var/lib/skidway, type: DirectoryOrCreate}
