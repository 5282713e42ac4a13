import { formatNumber } from '../../../report/charts/format.ts';
import { useOverview } from '../../link/status.ts';
import { Badge } from '../../parts/badge.tsx';
import { Card } from '../../parts/card.tsx';
import { JobLink } from '../../parts/job-link.tsx';
import { When } from '../../parts/when.tsx';
import { sentence } from '../../words.ts';

export function Risks() {
  const { count, first } = useOverview().atRisk;
  const verdict =
    count === 0 ? (
      <Badge tone="good" glyph="✓" text="none" />
    ) : (
      <Badge tone="warn" glyph="▲" text={`${formatNumber(count)} at risk`} />
    );
  return (
    <Card title="Promises at risk" aside={<span role="status">{verdict}</span>}>
      {first.length > 0 && (
        <ul className="rows">
          {first.map((job) => (
            <li key={job.id}>
              <div className="spread">
                <JobLink job={job} />
                <span className="muted small">
                  due <When at={job.deadline} />
                </span>
              </div>
              <p className="muted small">{sentence(job.riskReason ?? '')}</p>
            </li>
          ))}
          {count > first.length && (
            <li className="muted small">And {formatNumber(count - first.length)} more.</li>
          )}
        </ul>
      )}
    </Card>
  );
}
