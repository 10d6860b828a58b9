from .figures import save as save
from .gaussian import densities as densities
from .gaussian import tradeoff as tradeoff
from .release import release_tradeoff as release_tradeoff
