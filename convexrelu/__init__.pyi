from .estimators.classifier import ConvexReLUClassifier as ConvexReLUClassifier
from .estimators.regressor import ConvexReLURegressor as ConvexReLURegressor
from .estimators.regressor import ConvexReLURegressorCV as ConvexReLURegressorCV
from .files import load as load
from .files import save as save
from .model import Column as Column
from .model import Model as Model
from .network import Network as Network
from .plots import plot_fit as plot_fit
from .plots import plot_history as plot_history
from .plots import plot_path as plot_path
from .problem import Problem as Problem
from .problem import Settings as Settings
from .result import Fit as Fit
from .result import Status as Status
from .result import UncertifiedWarning as UncertifiedWarning
from .scaling import OutlierWarning as OutlierWarning
from .scaling import Scaling as Scaling
from .statistics.schedules import Schedule as Schedule
from .statistics.selection import PathEndWarning as PathEndWarning
from .statistics.selection import Selection as Selection
from .statistics.selection import cross_validate as cross_validate
from .verification import Verification as Verification
from .verification import verify as verify

__version__: str
