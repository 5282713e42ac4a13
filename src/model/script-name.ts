/** Whether a file's name shows that it holds a program's code. */
export function isScriptName(path: string): boolean {
  return /\.(py|ipynb|r|rmd|jl|pl|rb|[cm]?js|ts|sh|bash|sbatch|slurm|nf|smk|jar|sif)$/i.test(path);
}
