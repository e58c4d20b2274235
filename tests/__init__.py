"""The test suite. A test goes in the folder of its subject, whatever it needs in order to run.

    alerts     What an Alert says, when, and its queue.
    check      `helmspoke check`, the reader of spec files, offline admission and the JSON Schemas.
    cli        The `helmspoke` command.
    cloud      Cloud identities and GitHub Apps, against stand-ins on loopback.
    console    `helmspoke ui`: its screens, actions and sign-in, in a real browser too.
    core       What hub and agent share: the work queue, the Kubernetes client, names, processes.
    decryption SOPS files, and that what they hold stays secret.
    faults     The protocol, enrolment, certificates, leadership, outages and restores.
    gitops     `helmspoke bootstrap`, and the whole loop from a branch to production.
    health     How the agent judges workloads, and the `Healthy` condition.
    lifecycle  What the agent does with Helm: install, upgrade, remediate, adopt, uninstall.
    manifests  Plain YAML and kustomizations, compared with kubectl.
    networks   Load balancers, proxies, IPv6, slow links and kubeconfigs.
    oracle     Odd but ordinary charts, archives and manifests, compared with plain Helm.
    plans      `helmspoke plan`: that it is true and harmless, and what hub, agent and command do.
    protect    Deletions that wait for an approval.
    providers  The format of each service, and the hosts that the hub may send to.
    receivers  Webhooks, and the polls that they ask for.
    releases   A HelmRelease's way from the hub to an agent: assignment, dependencies, outputs.
    sandbox    The local sandbox, and the charts of hub and agent.
    scale      What lets one hub serve a large fleet, and another take it over.
    sets       HelmReleaseSets and their rollouts.
    shipping   Packages, images, monitoring and the manual.
    sources    Git, OCI, Helm repositories and buckets, and polling them.
    trust      What a tenant can and cannot do.
    upgrade    Compatibility with the released version.
    values     Parsing, merging and redacting values.

`harness` holds the tools that these folders share.

`make test-fast` leaves out the tests that need a cluster, and the few that are marked `slow`. A
file named `check_*.py` is not part of `make test`: it has a target of its own in the Makefile.
"""
