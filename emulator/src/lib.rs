//! A strict emulator of PTX and AMDGCN text.
