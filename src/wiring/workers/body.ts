/** The thread that reads the bodies of large requests. */
export { splitBody as default } from '../../broker/http/bodies.ts';
