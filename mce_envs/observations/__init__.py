"""What players see: one part, or a tuple of parts laid end to end in a flat vector."""

from mce_envs.observations.filters import Delayed as Delayed
from mce_envs.observations.filters import Noisy as Noisy
from mce_envs.observations.filters import RunningMean as RunningMean
from mce_envs.observations.local_centroid import LocalCentroid as LocalCentroid
from mce_envs.observations.parts import PARTS as PARTS
from mce_envs.observations.parts import Centroid as Centroid
from mce_envs.observations.parts import Centroids as Centroids
from mce_envs.observations.parts import Observation as Observation
from mce_envs.observations.parts import Part as Part
from mce_envs.observations.parts import Regrets as Regrets
from mce_envs.observations.parts import parts_of as parts_of
