#!/bin/sh
# slurm.sh STATE COMMAND...: runs COMMAND beside a one-node Slurm with a dummy GPU and the partitions cpu and gpu.
# Start it under `unshare --net --mount --pid --fork --mount-proc`, so that nothing listens on a real network,
# the machine's own /etc/slurm is untouched, and the daemons end with the command.
set -eu
state=$1
shift
host=$(hostname -s)
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, Slurm's name look-ups fail
mkdir -p "$state/etc" "$state/ctld" "$state/d"
# Slurm can bind jobs only where we may use the first two CPUs, which are the ones that it is told of.
binding=task/none
if [ "$(env -u OMP_NUM_THREADS taskset --cpu-list 0,1 nproc 2>/dev/null)" = 2 ]; then binding=task/affinity; fi
echo "$binding" > binding.txt
mknod "$state/gpu0" c 1 3
cat > "$state/etc/slurm.conf" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/ctld
SlurmdSpoolDir=$state/d
SlurmctldPidFile=$state/ctld.pid
SlurmdPidFile=$state/d.pid
SlurmctldLogFile=$state/ctld.log
SlurmdLogFile=$state/d.log
ProctrackType=proctrack/linuxproc
TaskPlugin=$binding
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=16000 Gres=gpu:1
PartitionName=cpu Nodes=ALL State=UP
PartitionName=gpu Nodes=ALL State=UP
END
echo "Name=gpu File=$state/gpu0" > "$state/etc/gres.conf"
mount --bind "$state/etc" /etc/slurm
head -c 128 /dev/urandom > "$state/munge.key"
chmod 600 "$state/munge.key"
munged --force --key-file "$state/munge.key" --socket "$state/munge.sock" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/munge.seed"
slurmctld
slurmd
for _ in $(seq 60); do
    [ "$(sinfo --noheader --partition cpu --format %T)" = idle ] && break
    sleep 1
done

# Once a job has stalled on purpose, cancel it as an administrator would.
(
    while [ ! -s stalled ]; do sleep 0.2; done
    scancel "$(cat stalled)"
) &
status=0
"$@" || status=$?
scontrol --oneliner show jobs > jobs.txt
exit $status
