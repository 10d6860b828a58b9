from .curves import tradeoff as tradeoff
from .figures import save as save
from .laws import densities as densities
from .release import release_tradeoff as release_tradeoff
from .transformer import task_tradeoff as task_tradeoff
