//! The launches, jobs, results and share links that cross Tilescope's boundaries.
