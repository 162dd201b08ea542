# Set the image, the claim that holds the project, and the model's name in LABELMILL_REPOSITORY.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: labelmill
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: labelmill
  template:
    metadata:
      labels:
        app: labelmill
    spec:
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: labelmill-serving:0.2.0
          env:
            - name: LABELMILL_REPOSITORY
              value: /project/.labelmill/models/flights
            - name: LABELMILL_TOKEN
              valueFrom:
                secretKeyRef:
                  name: labelmill
                  key: token
                  optional: true
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet:
              path: /v2/health/live
              port: http
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /v2/health/live
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /v2/health/ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:  # gives the Service time to stop sending before SIGTERM closes the port
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: project
              mountPath: /project
              readOnly: true
      volumes:
        - name: project
          persistentVolumeClaim:
            claimName: labelmill
            readOnly: true
---
apiVersion: v1
kind: Service
metadata:
  name: labelmill
spec:
  selector:
    app: labelmill
  ports:
    - name: http
      port: 80
      targetPort: http
