classes: [base, env.staging]
