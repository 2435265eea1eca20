from .network import Network as Network
from .problem import Problem as Problem
from .problem import Settings as Settings
from .result import Fit as Fit
from .result import Status as Status
from .result import UncertifiedWarning as UncertifiedWarning
from .statistics.schedules import Schedule as Schedule

__version__: str
