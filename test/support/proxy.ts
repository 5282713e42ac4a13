import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';

/**
 * A real proxy in front of a broker. Each request goes on to `proxy.target`, and is noted in `proxy.requests`.
 * `relay(answer, outgoing, incoming)` may spoil the answer; it returns false to have it passed on.
 */
export async function proxyTo(target, relay = () => false) {
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    proxy.requests.push({ method, url, headers });
    const onward = request(proxy.target + url, { method, headers, agent: false }, (answer) => {
      answer.on('error', () => outgoing.destroy());
      if (relay(answer, outgoing, incoming)) return;
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(onward).on('error', () => outgoing.destroy());
    outgoing.on('close', () => onward.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const proxy = { target, url: `http://127.0.0.1:${server.address().port}`, requests: [] };
  return proxy;
}

/** A `relay` that lets the broker do what it was asked, and hangs up on the client. */
export const dropAnswer = (answer, outgoing) => answer.resume().on('end', () => outgoing.destroy());
