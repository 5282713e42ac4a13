/** The page's connection to its broker: it signs in, follows events, and reconnects. */
import type { Session } from '../../api/dashboard.ts';
import { messageOf } from '../../model/errors.ts';
import { readEvents } from './events.ts';
import { hasCode, json, pause, send, unreachable, type Call } from './http.ts';
import { demandProof, redeem, SESSION_NAME, store, stored, takeCode } from './session.ts';
import { getStatus, setStatus } from './status.ts';

const RETRY_MS = 500;

/** What tabs say to each other, so that a link opened in a new one is signed in too. */
type TabMessage = 'ask' | 'sign-out' | Session;

const tabs = new BroadcastChannel(SESSION_NAME);
const tell = (message: TabMessage) => tabs.postMessage(message);

let session: Session | undefined;
/** Set only while the stream is open, which shows that the broker that gave proof still has the port. */
let bearer: string | undefined;
let following = new AbortController();

export function startLink(): void {
  if (!isSecureContext) return forget('the dashboard needs HTTPS, or an address on this machine');
  addEventListener('hashchange', redeemAnyCode);
  document.addEventListener('visibilitychange', () => void follow());
  tabs.addEventListener('message', ({ data }: MessageEvent<TabMessage>) => hear(data));
  if (redeemAnyCode()) return;
  const kept = stored();
  if (kept) return adopt(kept);
  forget();
  tell('ask');
}

export function signOut(): void {
  tell('sign-out');
  forget();
}

export async function request(path: string, call: Call = {}): Promise<Response> {
  if (bearer === undefined) throw unreachable();
  return send(path, { ...call, bearer });
}

export function ask<T>(path: string, call?: Call): Promise<T> {
  return json(request(path, call));
}

function redeemAnyCode(): boolean {
  const code = takeCode();
  if (code === undefined) return false;
  redeem(code).then(adopt, (error: unknown) => {
    const kept = session ?? stored();
    if (kept) adopt(kept);
    else forget(messageOf(error));
  });
  return true;
}

function hear(message: TabMessage): void {
  const own = session;
  if (message === 'sign-out') forget();
  else if (message !== 'ask' && !own) adopt(message);
  else if (message === 'ask' && own)
    // The asking page may be a stranger's, unless the broker has the port.
    demandProof(own).then(
      () => tell(own),
      () => undefined,
    );
}

function adopt(fresh: Session): void {
  session = fresh;
  store(fresh);
  setStatus({ phase: 'connecting' });
  void follow();
}

function forget(why?: string): void {
  session = undefined;
  store(undefined);
  setStatus({ phase: 'signed-out', why });
  void follow();
}

/** Takes over from any earlier call. A hidden tab lets go, since a browser allows a host only six connections. */
async function follow(): Promise<void> {
  following.abort();
  bearer = undefined;
  const { signal } = (following = new AbortController());
  const own = session;
  if (!own || document.hidden) return;
  for (;;) {
    const before = getStatus();
    const error = await connect(own, signal).catch((reason: unknown) => reason);
    if (signal.aborted) return;
    bearer = undefined;
    if (hasCode(error, 'unauthorized')) {
      forget(messageOf(error));
      return;
    }
    if (getStatus() === before) {
      // A reload would now run whatever page the port's next holder serves, and that could read storage.
      store(undefined);
      setStatus({ ...before, phase: 'away' });
    }
    await pause(RETRY_MS, signal);
  }
}

async function connect(own: Session, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  await demandProof(own);
  const token = `${own.id}.${own.secret}`;
  await readEvents(token, signal, (overview) => {
    if (signal.aborted) return;
    if (bearer === undefined) store(own);
    bearer = token;
    setStatus({ phase: 'live', overview });
  });
}
