//! The options of sbatch, salloc and srun.
