from databases import database, postgres, server, sqlite
from webhooks import hook, other_hook

__all__ = ["database", "hook", "other_hook", "postgres", "server", "sqlite"]
