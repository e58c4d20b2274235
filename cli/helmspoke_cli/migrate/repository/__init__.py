"""Reads files as Flux's kustomize-controller does, to find the objects that it applies.

    reading       Starts here: chooses how the user's paths are read.
    selection     The user's paths.
    layout        Finds a repository's root and its entry points.
    clusters      Chooses the entry points of one cluster.
    follow        Goes from those to every Kustomization that the cluster has.
    building      Builds one Kustomization.
    sources       Says which files its source has.
    artifacts     The files of a source, without those that Flux ignores.
    overlay       Turns a Kustomization into the kustomization that Flux builds.
    tracing       Finds that kustomization's inputs, and takes out what would use the network.
    kustomize     Runs kustomize on a copy of them.
    substitution  `postBuild`: the variables, and what is unknown about them.
    generated     Notes on names that end in a generator's hash.
    folders       Reads folders and files for which no Kustomization is known.
    coverage      Tells the user what was followed, and what was not.

A *Kustomization* is Flux's object. A *kustomization* is kustomize's file.
"""
