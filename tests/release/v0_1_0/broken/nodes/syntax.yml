pillars: [
