"""The file of a trained policy returns what it was given, and refuses what it cannot read."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
import safetensors.numpy

from mce_envs import tasks
from mce_envs.agents import policy_file
from mce_envs.observations import PARTS, LocalCentroid, Part


@dataclass(frozen=True)
class Mine(Part):
    scale: float


def test_arrays_settings_and_observations_come_back(tmp_path):
    weight = np.arange(6, dtype=np.float32).reshape(2, 3).T
    graphs = [LocalCentroid(graph) for graph in (nx.star_graph(4), nx.empty_graph(1), "ring")]
    parts = [*PARTS.values(), tasks.get("noisy").regrets(0.5), *graphs, Mine(2.5), "id"]
    settings = {"rate": np.float32(0.5), "limit": np.inf, "ids": slice(2, 5), 0: [None, True]}
    content = {"weights": [{"w": weight}], "observation": parts, "settings": settings}
    policy_file.write(tmp_path / "policy", "mine", content)
    found = policy_file.read(tmp_path / "policy")
    assert policy_file.kind_of(tmp_path / "policy") == "mine"
    assert (found["observation"], found["settings"]) == (parts, settings)
    assert found["weights"][0]["w"].tolist() == weight.tolist()
    assert "weights/0/w" in safetensors.numpy.load_file(tmp_path / "policy")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format": "other"}, "did not write it"),
        ({"format_version": "2"}, "newer release"),
        ({"content": '{"x": {"$part": ["Gone", {}]}}'}, "observation part 'Gone'"),
        ({"content": '{"x": {"$array": "gone"}}'}, "gone"),
    ],
)
def test_a_wrong_file_is_refused_by_name(header, message, tmp_path):
    header = {"format": policy_file.FORMAT, "format_version": "1", "content": "{}"} | header
    safetensors.numpy.save_file({"w": np.zeros(1)}, tmp_path / "wrong", header)
    with pytest.raises(ValueError, match=f"wrong is not a policy.*{message}"):
        policy_file.read(tmp_path / "wrong")
