//! Tilescope's compiler: Triton IR in, explained PTX or AMDGCN out.
