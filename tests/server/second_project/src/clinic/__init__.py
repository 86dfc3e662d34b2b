OPEN = {}  # filled by the lifespan
