import { bisect } from 'simple-statistics';

/** The multiple of the standard error that gives a two-sided 95% confidence interval. */
export function studentT95(degrees: number): number {
  const angle = bisect(
    (theta: number) => centralProbability(theta, degrees) - 0.95,
    0,
    Math.PI / 2,
    100,
    1e-12,
  );
  return Math.sqrt(degrees) * Math.tan(angle);
}

/** P(|T| < t), where t = sqrt(degrees) tan(theta). For whole degrees of freedom it is a finite series. */
function centralProbability(theta: number, degrees: number): number {
  const odd = degrees % 2;
  const cosine = Math.cos(theta);
  let sum = 0;
  for (let power = odd, term = cosine ** odd; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return odd ? (2 / Math.PI) * (theta + Math.sin(theta) * sum) : Math.sin(theta) * sum;
}
