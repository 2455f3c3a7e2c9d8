# Snakemake applies this profile to every run of the Snakefile beside it.
cores: all
# Staleness is decided by content while planning. Snakemake's own records would only add needless reruns.
rerun-triggers: [mtime]
# Outputs are renamed into place, and jobs carry on from what an interrupted one saved.
rerun-incomplete: true
# The default solver takes a second at each step, to choose among jobs that are much alike.
scheduler: greedy
# The jobs say what they are doing themselves.
quiet: [rules, host]
# Snakemake's lock outlives a hard kill. We take locks that end with the process, so the same command carries on.
nolock: true
