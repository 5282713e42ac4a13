import { createRoot } from 'react-dom/client';
import { THEME } from '../report/charts/theme.ts';
import { App } from './app.tsx';
import { startLink } from './link/link.ts';
import './styles/base.css';
import './styles/controls.css';
import './styles/shell.css';
import './styles/parts.css';
import './styles/views.css';

// The content security policy forbids a style element, but not a sheet that a script builds.
const theme = new CSSStyleSheet();
theme.replaceSync(THEME);
document.adoptedStyleSheets = [theme];

startLink();
createRoot(document.getElementById('app')!).render(<App />);
