# Four MPI ranks under the Kubeflow MPI Operator. This file has not been run on a cluster.
#
# IMAGE needs laconic, Open MPI and OpenSSH, set up as the operator's own base images are.
# The claim "training" must be ReadWriteMany: it holds the data, the checkpoint and the model.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: laconic
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 3 # each retry carries on from the checkpoint
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: IMAGE
              command: [mpirun, --allow-run-as-root, --bind-to, none, -n, "4"]
              args: [laconic, train, /training/rows.svm, --checkpoint, /training/checkpoint, -o, /training/rows.model]
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: IMAGE
              resources:
                limits: {cpu: "8", memory: 16Gi}
              volumeMounts:
                - {name: training, mountPath: /training}
          volumes:
            - name: training
              persistentVolumeClaim: {claimName: training}
