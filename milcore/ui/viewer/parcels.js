// Where couriers leave images for the viewer. Each component is a module of its own, so it lives on the window.
const parcels = (window.milcoreParcels ??= new Map());
const PARCEL_EVENT = "milcore-parcel";
