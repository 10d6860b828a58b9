from .certificate import Certificate as Certificate
from .curve import tradeoff as tradeoff
from .fidelity import ColumnFidelity as ColumnFidelity
from .fidelity import Fidelity as Fidelity
from .result import ReleaseResult as ReleaseResult
from .run import release as release
