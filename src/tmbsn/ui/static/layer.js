// One view of a photo, such as its result, made of the pieces that have come so far.
import { area, enclosing, halves, intersection, nearest, overlap, snapped, without } from "./boxes.js";

const GRID = 32; // pieces end on it, so that a small move needs no new one
const CONTEXT = 100; // about what a network reads beyond each side of a piece
const MOST_PIECES = 96;

export class Layer {
  /** Oldest first. A piece's `look` names all that decides its pixels, and `effort` the part that takes time. */
  pieces = [];

  has(look) {
    return this.pieces.some((piece) => piece.look === look);
  }

  /** The box to fetch next so that `wanted` is covered in this `look`, or null if it is. */
  next(wanted, { look, effort, reduction, whole, focus, mostPixels }) {
    const step = Math.max(GRID, reduction);
    const fresh = this.pieces.filter((piece) => piece.look === look).map((piece) => piece.box);
    if (!without(wanted, fresh).length) return null;
    const missing = without(intersection(snapped(wanted, step), whole), fresh);

    // The server remembers the network's output for a box that it has had.
    const cheap = this.pieces.filter((piece) => piece.effort === effort).map((piece) => piece.box);
    const useful = cheap.filter((box) => missing.some((part) => overlap(part, box)));
    if (useful.length) return nearest(useful, focus);

    const together = missing.reduce(enclosing);
    const apart = missing.reduce((sum, part) => sum + area(part, CONTEXT), 0);
    const isQuickerTogether = area(together) <= mostPixels && area(together, CONTEXT) < apart;
    let box = isQuickerTogether ? together : nearest(missing, focus);
    while (area(box) > mostPixels) box = nearest(halves(box, step), focus);
    return box;
  }

  /** Pieces that are hidden by newer ones go, and so do those out of sight once there are many. */
  add(piece, visible) {
    this.pieces.push(piece);
    const isCrowded = this.pieces.length > MOST_PIECES;
    this.#keep(({ box }, index) => {
      const newer = this.pieces.slice(index + 1).map((each) => each.box);
      return without(box, newer).length > 0 && (!isCrowded || overlap(box, visible));
    });
    // An older look of the same place is now beneath one that is not current, and has to be fetched again.
    for (const older of this.pieces) {
      if (older.look !== piece.look && overlap(older.box, piece.box)) older.look = null;
    }
  }

  clear() {
    this.#keep(() => false);
  }

  #keep(test) {
    const kept = this.pieces.filter(test);
    for (const piece of this.pieces) if (!kept.includes(piece)) piece.bitmap.close();
    this.pieces = kept;
  }
}
