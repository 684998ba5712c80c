b: 0755
a: [yes, {{ grains.cpus }}]
1: one
