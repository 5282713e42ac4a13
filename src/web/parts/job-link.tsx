import { jobHref } from '../hooks/use-route.ts';

export function JobLink({ job }: { job: { readonly id: string; readonly name: string } }) {
  return (
    <a className="job-link cut" href={jobHref(job.id)} title={job.name}>
      <span>{job.id}</span> <bdi>{job.name}</bdi>
    </a>
  );
}
