from .files import load as load
from .files import save as save
from .model import Column as Column
from .model import Model as Model
from .network import Network as Network
from .problem import Problem as Problem
from .problem import Settings as Settings
from .result import Fit as Fit
from .result import Status as Status
from .result import UncertifiedWarning as UncertifiedWarning
from .scaling import OutlierWarning as OutlierWarning
from .scaling import Scaling as Scaling
from .statistics.schedules import Schedule as Schedule
from .verification import Verification as Verification
from .verification import verify as verify

__version__: str
