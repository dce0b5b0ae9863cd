"""The script that reads an MSH file with gmsh, which keeps global state and can crash.

It takes a path on standard input and gives arrays. This file imports nothing of femwalk.
"""

import os
import pickle
import shutil
import sys
import tempfile
from typing import Any

import numpy as np


def contents(path: str) -> dict[str, Any]:
    """The arguments of `msh.by_tags`, and how many of how many partitions have cells here."""
    try:
        import gmsh

        gmsh.initialize([], readConfigFiles=False, interruptible=False)
        gmsh.option.setNumber("General.Terminal", 0)
        with tempfile.TemporaryDirectory() as folder:  # gmsh would run a script that lies beside it
            gmsh.merge(shutil.copyfile(path, os.path.join(folder, "mesh.msh")))
    except Exception as error:  # gmsh raises nothing more specific
        sys.exit(str(error))
    model, runs, filled = gmsh.model, [], set()
    for dim, tag in model.getEntities():
        # The seams of partitions, and their copies of each other's cells, are no part of the mesh.
        if "Ghost" in model.getType(dim, tag) or model.getParent(dim, tag)[0] > dim:
            continue
        groups = model.getPhysicalGroupsForEntity(dim, tag).tolist()
        for kind, tags, nodes in zip(*model.mesh.getElements(dim, tag), strict=True):
            rows = dict.fromkeys(map(abs, groups), np.arange(len(tags)))
            runs.append(
                (int(kind), tags.astype(int), nodes.astype(int).reshape(len(tags), -1), rows)
            )
            filled |= set(model.getPartitions(dim, tag).tolist())
    fields: dict[str, dict[str, Any]] = {"NodeData": {}, "ElementData": {}}
    for view in gmsh.view.getTags():
        last = int(gmsh.view.option.getNumber(view, "NbTimeStep")) - 1
        kind, tags, values, _, width = gmsh.view.getHomogeneousModelData(view, last)
        if kind in fields and width in (1, 3) and len(tags):
            values = values if width == 1 else values.reshape(-1, width)
            fields[kind][gmsh.view.option.getString(view, "Name")] = tags.astype(int), values
    tags, points, _ = model.mesh.getNodes()
    first = np.sort(np.unique(tags, return_index=True)[1])
    names = {group: model.getPhysicalName(*group) for group in model.getPhysicalGroups()}
    nodes = tags[first].astype(int), points.reshape(-1, 3)[first]
    mesh = *nodes, runs, names, fields["NodeData"], fields["ElementData"]
    return {"mesh": mesh, "partitions": (len(filled), model.getNumberOfPartitions())}


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        pickle.dump(contents(pickle.load(sys.stdin.buffer)), answers)
