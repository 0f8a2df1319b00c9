// Each of these runs one part of the page. File names and messages reach it only as text, never as markup.
import "./adding.js";
import "./command.js";
import "./controls.js";
import "./fitting.js";
import "./keys.js";
import "./overview.js";
import "./pointer.js";
import "./saving.js";
import "./stage.js";
import "./strip.js";
import "./toolbar.js";
import { watch } from "./work.js";

watch();
