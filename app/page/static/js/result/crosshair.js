// The viewer's crosshair, as the panel beside it moves and follows it. Places are LPS millimetres.

export class Crosshair {
  position = null;
  #followers = [];

  constructor(goTo) {
    this.goTo = goTo;
  }

  follow(follower) {
    this.#followers.push(follower);
    if (this.position) follower(this.position);
  }

  forgetFollowers() {
    this.#followers = [];
  }

  movedTo(position) {
    this.position = position;
    for (const follower of this.#followers) follower(position);
  }
}
