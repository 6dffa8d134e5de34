"""Small servers for Part I. Each shows one feature that the reference server does without."""
