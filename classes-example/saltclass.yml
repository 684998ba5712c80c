# Paths are relative to this file. A real tree keeps its secret key outside the repository.
gpg_keydir: keys
