"""What a results folder keeps of a road network, so that a report can draw it without the game."""

from typing import TYPE_CHECKING, TypeGuard

from mce_envs.arrays import Array
from mce_envs.baselines.experiments.folder import Record
from mce_envs.games import CongestionGame, Game
from mce_envs.scenario import Scenario, as_scenario

if TYPE_CHECKING:
    from mce_envs.networks import NetworkGame


def network_record(game: Game | Scenario) -> Record:
    """Return the key "network" of a game's reference file; nothing for other games."""
    game = as_scenario(game).levels[0]
    if not is_network(game):
        return {}
    links = game.link_table()
    network: Record = {
        "init_node": links["init_node"].map(str).tolist(),
        "term_node": links["term_node"].map(str).tolist(),
        "summary": game.summary,
        "schematic": not game.has_coordinates,
    }
    try:
        network["ends"] = game.link_ends().tolist()
    except (ValueError, OSError) as error:  # Faulty coordinates cost the map, and nothing else.
        network["map_error"] = str(error)
    return {"network": network}


def links_record(game: Game, actions: Array) -> Record:
    """Return the key "links" of a run whose last round this was; nothing for other games."""
    if not is_network(game):
        return {}
    return {"links": game.link_table(actions)[["flow", "cost", "free_flow_cost"]].to_dict("list")}


def is_network(game: Game) -> TypeGuard["NetworkGame"]:
    """Tell without importing the class, which would load pandas in every worker."""
    return isinstance(game, CongestionGame) and game.vehicles_per_player is not None
