pillars: {}
