apiVersion: apps/v1
kind: Deployment
metadata:
  name: segue
spec:
  # No `replicas`: the autoscaler owns that number, and an apply would reset it.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35  # the pause below, and 30 s to drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: segue}
      containers:
        - name: segue
          image: segue
          command: [segue, serve, --config, /etc/segue/segue.yaml]  # the service's name is put third
          envFrom:
            - secretRef: {name: segue}  # providers' keys, and whatever the config refers to
          env:
            # Named, so that a pod without them does not start and make up keys of its own.
            - name: SEGUE_API_KEY
              valueFrom:
                secretKeyRef: {name: segue, key: SEGUE_API_KEY}
            - name: SEGUE_SERVICE_KEY
              valueFrom:
                secretKeyRef: {name: segue, key: SEGUE_SERVICE_KEY}
            - name: SEGUE_METRICS_KEY
              valueFrom:
                secretKeyRef: {name: segue, key: SEGUE_METRICS_KEY}
            - {name: SEGUE_HOME, value: /tmp/segue}
          ports:
            - {name: grpc, containerPort: 7340}
            - {name: http, containerPort: 7341}
          startupProbe:
            grpc: {port: 7340, service: liveness}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            grpc: {port: 7340, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 7340, service: readiness}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # it serves on until DNS and the ingress have dropped it
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/segue, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: segue-config}
        - name: tmp
          emptyDir: {}
