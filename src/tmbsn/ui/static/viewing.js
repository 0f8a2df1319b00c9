// How this tab looks at the work. It outlasts a reload, and changes nothing that is saved.
import { changed } from "./changes.js";

export const viewing = {
  photo: null, // its number
  page: 0,
  channel: 0,
  zoom: null, // screen pixels for each of the photo's, "fit", or null for what suits the photo
  x: 0.5, // the centre of the view, as shares of the photo's sides
  y: 0.5,
  resultShare: 0.5, // of the picture's width
  exposure: 0,
  showsRemoved: false,
  ...JSON.parse(sessionStorage.getItem("viewing")),
  showsOriginal: false,
};

export function view(changes) {
  Object.assign(viewing, changes);
  sessionStorage.setItem("viewing", JSON.stringify(viewing));
  changed();
}
